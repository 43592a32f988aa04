; A vector of four references. Its slot has 32 bytes, and can make the frame
; over-aligned.
; expect: 4321

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define i64 @run() gc "statepoint-example" {
  %holder = call ptr addrspace(1) @rt_alloc(i64 4, i64 0)
  %o0 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 1, ptr addrspace(1) %o0
  %h0 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 0
  store ptr addrspace(1) %o0, ptr addrspace(1) %h0
  %o1 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 20, ptr addrspace(1) %o1
  %h1 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 1
  store ptr addrspace(1) %o1, ptr addrspace(1) %h1
  %o2 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 300, ptr addrspace(1) %o2
  %h2 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 2
  store ptr addrspace(1) %o2, ptr addrspace(1) %h2
  %o3 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 4000, ptr addrspace(1) %o3
  %h3 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 3
  store ptr addrspace(1) %o3, ptr addrspace(1) %h3
  %v = load volatile <4 x ptr addrspace(1)>, ptr addrspace(1) %holder, align 8
  call void @rt_collect()
  %p0 = extractelement <4 x ptr addrspace(1)> %v, i32 0
  %x0 = load i64, ptr addrspace(1) %p0
  %s0 = add i64 0, %x0
  %p1 = extractelement <4 x ptr addrspace(1)> %v, i32 1
  %x1 = load i64, ptr addrspace(1) %p1
  %s1 = add i64 %s0, %x1
  %p2 = extractelement <4 x ptr addrspace(1)> %v, i32 2
  %x2 = load i64, ptr addrspace(1) %p2
  %s2 = add i64 %s1, %x2
  %p3 = extractelement <4 x ptr addrspace(1)> %v, i32 3
  %x3 = load i64, ptr addrspace(1) %p3
  %s3 = add i64 %s2, %x3
  ret i64 %s3
}
