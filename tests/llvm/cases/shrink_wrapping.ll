; The prologue is not at the start, and calls lie after an epilogue, so the unwind rows
; go back to an earlier state. One of the two functions has no records.
; expect: 1021

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define internal ptr addrspace(1) @box(i64 %n) noinline gc "statepoint-example" {
  %box = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 %n, ptr addrspace(1) %box
  ret ptr addrspace(1) %box
}

@calls = internal global i64 0

define internal i64 @unmanaged(i64 %n) noinline uwtable {
entry:
  %none = icmp eq i64 %n, 0
  br i1 %none, label %out, label %work
work:
  %odd = trunc i64 %n to i1
  br i1 %odd, label %rare, label %usual, !prof !0
usual:
  %a = call i64 @managed(i64 %n)
  store volatile i64 %n, ptr @calls
  br label %out
rare:
  store volatile i64 %n, ptr @calls
  %b = call i64 @managed(i64 %n)
  store volatile i64 %b, ptr @calls
  br label %out
out:
  %r = phi i64 [ 0, %entry ], [ %a, %usual ], [ %b, %rare ]
  ret i64 %r
}

define internal i64 @managed(i64 %n) noinline uwtable gc "statepoint-example" {
entry:
  %none = icmp slt i64 %n, 0
  br i1 %none, label %out, label %work
work:
  %own = call ptr addrspace(1) @box(i64 %n)
  %odd = trunc i64 %n to i1
  br i1 %odd, label %rare, label %usual, !prof !0
rare:
  call void @rt_collect()
  br label %usual
usual:
  %m = sub i64 %n, 1
  %below = call i64 @unmanaged(i64 %m)
  %x = load i64, ptr addrspace(1) %own
  %s = add i64 %x, %below
  br label %out
out:
  %r = phi i64 [ 0, %entry ], [ %s, %usual ]
  ret i64 %r
}

define i64 @run() uwtable gc "statepoint-example" {
  %keep = call ptr addrspace(1) @box(i64 1000)
  %x = call i64 @unmanaged(i64 6)
  %y = load i64, ptr addrspace(1) %keep
  %r = add i64 %x, %y
  ret i64 %r
}

!0 = !{!"branch_weights", i32 1, i32 100000}
