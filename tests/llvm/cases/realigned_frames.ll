; Over-aligned frames, whose slots go by the stack pointer and whose base by the frame
; pointer. One also has a variable-sized alloca, so its slots go by the base pointer,
; which a newer frame saves and overwrites. Both pass and take arguments on the stack.
; expect: 1028

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define internal ptr addrspace(1) @box(i64 %n) noinline gc "statepoint-example" {
  %box = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 %n, ptr addrspace(1) %box
  ret ptr addrspace(1) %box
}

define internal i64 @aligned(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, ptr addrspace(1) %passed) noinline gc "statepoint-example" {
entry:
  %local = alloca [3 x i64], align 256
  store volatile i64 %n, ptr %local
  %own = call ptr addrspace(1) @box(i64 %n)
  %last = icmp eq i64 %n, 0
  br i1 %last, label %done, label %deeper
deeper:
  %m = sub i64 %n, 1
  %inner = call i64 @both(i64 %m, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %own)
  br label %done
done:
  %below = phi i64 [ 0, %entry ], [ %inner, %deeper ]
  %x = load i64, ptr addrspace(1) %passed
  %y = load i64, ptr addrspace(1) %own
  %z = load volatile i64, ptr %local
  %zero = sub i64 %y, %z
  %s = add i64 %x, %zero
  %r = add i64 %s, %below
  ret i64 %r
}

define internal i64 @both(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, ptr addrspace(1) %passed) noinline gc "statepoint-example" {
  %local = alloca [3 x i64], align 128
  store volatile i64 %n, ptr %local
  %scratch = alloca [5 x i64], i64 %n
  store volatile i64 %n, ptr %scratch
  %own = call ptr addrspace(1) @box(i64 %n)
  call void @rt_collect()
  %m = sub i64 %n, 1
  %below = call i64 @aligned(i64 %m, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %own)
  %x = load i64, ptr addrspace(1) %passed
  %y = load i64, ptr addrspace(1) %own
  %z = load volatile i64, ptr %scratch
  %zero = sub i64 %y, %z
  %s = add i64 %x, %zero
  %r = add i64 %s, %below
  ret i64 %r
}

define i64 @run() gc "statepoint-example" {
  %keep = call ptr addrspace(1) @box(i64 1000)
  %n = add i64 0, 7
  %r = call i64 @both(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %keep)
  ret i64 %r
}
