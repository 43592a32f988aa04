; A vector of derived pointers whose base is a vector, lane for lane, and one whose
; base is a single pointer.
; expect: 4321
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)
declare <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token, i32, i32)

@steps = internal global <2 x i64> <i64 1, i64 2>

define internal i64 @sum(<2 x ptr addrspace(1)> %v) noinline {
  %p = extractelement <2 x ptr addrspace(1)> %v, i32 0
  %q = extractelement <2 x ptr addrspace(1)> %v, i32 1
  %x = load i64, ptr addrspace(1) %p
  %y = load i64, ptr addrspace(1) %q
  %s = add i64 %x, %y
  ret i64 %s
}

define internal i64 @lanes(ptr addrspace(1) %a, ptr addrspace(1) %b) noinline gc "statepoint-example" {
  %steps = load volatile <2 x i64>, ptr @steps
  %half = insertelement <2 x ptr addrspace(1)> poison, ptr addrspace(1) %a, i32 0
  %bases = insertelement <2 x ptr addrspace(1)> %half, ptr addrspace(1) %b, i32 1
  %both = getelementptr i64, <2 x ptr addrspace(1)> %bases, <2 x i64> %steps
  %in.b = getelementptr i64, ptr addrspace(1) %b, <2 x i64> <i64 0, i64 1>
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype(void ()) @rt_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(<2 x ptr addrspace(1)> %bases, <2 x ptr addrspace(1)> %both, ptr addrspace(1) %b, <2 x ptr addrspace(1)> %in.b) ]
  %both.n = call <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token %t, i32 0, i32 1)
  %in.b.n = call <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token %t, i32 2, i32 3)
  %x = call i64 @sum(<2 x ptr addrspace(1)> %both.n) "gc-leaf-function"
  %y = call i64 @sum(<2 x ptr addrspace(1)> %in.b.n) "gc-leaf-function"
  %s = add i64 %x, %y
  ret i64 %s
}

define i64 @run() gc "statepoint-example" {
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 2)
  %a.1 = getelementptr i64, ptr addrspace(1) %a, i64 1
  store i64 1, ptr addrspace(1) %a.1
  %between = call ptr addrspace(1) @rt_alloc(i64 0, i64 9)
  %b = call ptr addrspace(1) @rt_alloc(i64 0, i64 3)
  store volatile i64 0, ptr addrspace(1) %between
  store i64 20, ptr addrspace(1) %b
  %b.1 = getelementptr i64, ptr addrspace(1) %b, i64 1
  store i64 300, ptr addrspace(1) %b.1
  %b.2 = getelementptr i64, ptr addrspace(1) %b, i64 2
  store i64 4000, ptr addrspace(1) %b.2
  %s = call i64 @lanes(ptr addrspace(1) %a, ptr addrspace(1) %b)
  ret i64 %s
}
