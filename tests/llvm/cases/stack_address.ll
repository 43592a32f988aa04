; A relocated stack address gives a pair of Direct locations and one more. The address
; must stay as it is, and the reference in the alloca must be updated once. Another
; pointer derives from a derived pointer.
; expect: 321
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

@one = internal global i64 1

define internal i64 @use(ptr addrspace(1) %a, ptr addrspace(1) %b) noinline gc "statepoint-example" {
  %cell = alloca ptr addrspace(1)
  store ptr addrspace(1) %a, ptr %cell
  %address = addrspacecast ptr %cell to ptr addrspace(1)
  %one = load volatile i64, ptr @one
  %b.1 = getelementptr i64, ptr addrspace(1) %b, i64 %one
  %b.2 = getelementptr i64, ptr addrspace(1) %b.1, i64 %one
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype(void ()) @rt_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %address, ptr addrspace(1) %b, ptr addrspace(1) %b.1, ptr addrspace(1) %b.2) ]
  %cell.n = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %b.2.n = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 2, i32 3)
  %b.1.n = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %t, i32 1, i32 2)
  %a.n = load ptr addrspace(1), ptr addrspace(1) %cell.n
  %x = load i64, ptr addrspace(1) %a.n
  %y = load i64, ptr addrspace(1) %b.1.n
  %z = load i64, ptr addrspace(1) %b.2.n
  %s = add i64 %x, %y
  %r = add i64 %s, %z
  ret i64 %r
}

define i64 @run() gc "statepoint-example" {
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 1, ptr addrspace(1) %a
  %b = call ptr addrspace(1) @rt_alloc(i64 0, i64 3)
  %b.1 = getelementptr i64, ptr addrspace(1) %b, i64 1
  store i64 20, ptr addrspace(1) %b.1
  %b.2 = getelementptr i64, ptr addrspace(1) %b, i64 2
  store i64 300, ptr addrspace(1) %b.2
  %r = call i64 @use(ptr addrspace(1) %a, ptr addrspace(1) %b)
  ret i64 %r
}
