; Frames of a megabyte, probed page by page, with roots on both sides of the locals.
; expect: 1006

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define internal ptr addrspace(1) @box(i64 %n) noinline gc "statepoint-example" {
  %box = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 %n, ptr addrspace(1) %box
  ret ptr addrspace(1) %box
}

define internal i64 @large(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, ptr addrspace(1) %passed) noinline "probe-stack"="inline-asm" uwtable gc "statepoint-example" {
entry:
  %pad = alloca [1048576 x i8], align 8
  store volatile i8 1, ptr %pad
  %own = call ptr addrspace(1) @box(i64 %n)
  %last = icmp eq i64 %n, 0
  br i1 %last, label %done, label %deeper
deeper:
  %m = sub i64 %n, 1
  %inner = call i64 @large(i64 %m, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %own)
  br label %done
done:
  %below = phi i64 [ 0, %entry ], [ %inner, %deeper ]
  store volatile i64 0, ptr addrspace(1) %passed
  %x = load i64, ptr addrspace(1) %own
  %r = add i64 %x, %below
  store volatile i64 %n, ptr addrspace(1) %own
  %with = add i64 %r, %n
  ret i64 %with
}

define i64 @run() gc "statepoint-example" {
  %keep = call ptr addrspace(1) @box(i64 1000)
  %first = call ptr addrspace(1) @box(i64 9)
  %n = add i64 0, 3
  %x = call i64 @large(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %first)
  %y = load i64, ptr addrspace(1) %keep
  %z = load i64, ptr addrspace(1) %first
  %s = add i64 %x, %y
  %r = add i64 %s, %z
  ret i64 %r
}
