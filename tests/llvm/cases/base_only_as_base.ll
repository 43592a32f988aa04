; The base slot is listed only as the base of a derived pointer, never in a pair
; of its own, and two collections happen during that one call. A walker that
; writes only the derived half leaves the base stale for the second collection.
; expect: 88
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

@yes = internal global i1 true

define internal void @twice() noinline gc "statepoint-example" {
  call void @rt_collect()
  call void @rt_collect()
  ret void
}

define internal i64 @use(ptr addrspace(1) %a, ptr addrspace(1) %b) noinline gc "statepoint-example" {
  %c = load volatile i1, ptr @yes
  %a.1 = getelementptr i64, ptr addrspace(1) %a, i64 1
  %base = select i1 %c, ptr addrspace(1) %a, ptr addrspace(1) %b
  %d = select i1 %c, ptr addrspace(1) %a.1, ptr addrspace(1) %b
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype(void ()) @twice, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %base, ptr addrspace(1) %d) ]
  %n = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 1)
  %r = load i64, ptr addrspace(1) %n
  ret i64 %r
}

define i64 @run() gc "statepoint-example" {
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 2)
  %a.1 = getelementptr i64, ptr addrspace(1) %a, i64 1
  store i64 88, ptr addrspace(1) %a.1
  %b = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 5, ptr addrspace(1) %b
  %r = call i64 @use(ptr addrspace(1) %a, ptr addrspace(1) %b)
  ret i64 %r
}
