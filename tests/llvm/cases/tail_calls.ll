; Frames vanish in tail calls: a plain one, a musttail loop with stack arguments, and
; one straight into the runtime.
; expect: 5042

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define internal ptr addrspace(1) @box(i64 %n) noinline gc "statepoint-example" {
  %box = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 %n, ptr addrspace(1) %box
  ret ptr addrspace(1) %box
}

define internal void @collect_last() noinline {
  tail call void @rt_collect()
  ret void
}

define internal i64 @finish(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, ptr addrspace(1) %p) noinline gc "statepoint-example" {
  call void @collect_last()
  %x = load i64, ptr addrspace(1) %p
  ret i64 %x
}

define internal i64 @count(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, ptr addrspace(1) %p) noinline gc "statepoint-example" {
entry:
  call void @rt_collect()
  %last = icmp eq i64 %n, 0
  br i1 %last, label %done, label %again
again:
  %old = load i64, ptr addrspace(1) %p
  %new = add i64 %old, %n
  %next = call ptr addrspace(1) @box(i64 %new)
  %m = sub i64 %n, 1
  %r = musttail call i64 @count(i64 %m, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %next) "gc-leaf-function"
  ret i64 %r
done:
  %s = musttail call i64 @finish(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %p) "gc-leaf-function"
  ret i64 %s
}

define internal ptr addrspace(1) @forward(i64 %n) noinline {
  %box = tail call ptr addrspace(1) @box(i64 %n)
  ret ptr addrspace(1) %box
}

define i64 @run() gc "statepoint-example" {
  %keep = call ptr addrspace(1) @forward(i64 5000)
  %start = call ptr addrspace(1) @forward(i64 6)
  %n = add i64 0, 8
  %x = call i64 @count(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, ptr addrspace(1) %start)
  %y = load i64, ptr addrspace(1) %keep
  %r = add i64 %x, %y
  ret i64 %r
}
