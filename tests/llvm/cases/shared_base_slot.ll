; One base slot appears in four pairs, its own pair first, and the base is named
; twice in gc-live. A walker that rewrites the base before it has read every
; derived pointer gets the later pairs wrong.
; expect: 4321
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

@yes = internal global i1 true

define internal i64 @use(ptr addrspace(1) %a) noinline gc "statepoint-example" {
  %c = load volatile i1, ptr @yes
  %d1.at = getelementptr i8, ptr addrspace(1) %a, i64 8
  %d1 = select i1 %c, ptr addrspace(1) %d1.at, ptr addrspace(1) %a
  %d2.at = getelementptr i8, ptr addrspace(1) %a, i64 16
  %d2 = select i1 %c, ptr addrspace(1) %d2.at, ptr addrspace(1) %a
  %d3.at = getelementptr i8, ptr addrspace(1) %a, i64 24
  %d3 = select i1 %c, ptr addrspace(1) %d3.at, ptr addrspace(1) %a
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype(void ()) @rt_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %a, ptr addrspace(1) %d1, ptr addrspace(1) %d2, ptr addrspace(1) %a, ptr addrspace(1) %d3) ]
  %n0 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %n1 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 1)
  %n2 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 2)
  %n3 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 4)
  %again = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 3)
  %v0 = load i64, ptr addrspace(1) %n0
  %v1 = load i64, ptr addrspace(1) %n1
  %v2 = load i64, ptr addrspace(1) %n2
  %v3 = load i64, ptr addrspace(1) %n3
  %v4 = load volatile i64, ptr addrspace(1) %again
  %s1 = add i64 %v0, %v1
  %s2 = add i64 %v2, %v3
  %s = add i64 %s1, %s2
  %r = mul i64 %s, %v4
  ret i64 %r
}

define i64 @run() gc "statepoint-example" {
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 4)
  store i64 1, ptr addrspace(1) %a
  %a.1 = getelementptr i64, ptr addrspace(1) %a, i64 1
  store i64 20, ptr addrspace(1) %a.1
  %a.2 = getelementptr i64, ptr addrspace(1) %a, i64 2
  store i64 300, ptr addrspace(1) %a.2
  %a.3 = getelementptr i64, ptr addrspace(1) %a, i64 3
  store i64 4000, ptr addrspace(1) %a.3
  %r = call i64 @use(ptr addrspace(1) %a)
  ret i64 %r
}
