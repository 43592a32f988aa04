; Twelve roots and a derived pointer live across one call, more than there are
; callee-saved registers, so Register and Indirect locations are mixed. The
; runtime's entry must save these registers and reload them after moving.
; llc-flags: -max-registers-for-gc-values=16 -fixup-allow-gcptr-in-csr
; expect: 6143
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

@yes = internal global i1 true

define i64 @run() gc "statepoint-example" {
  %c = load volatile i1, ptr @yes
  %o0 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 1, ptr addrspace(1) %o0
  %o1 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 2, ptr addrspace(1) %o1
  %o2 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 4, ptr addrspace(1) %o2
  %o3 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 8, ptr addrspace(1) %o3
  %o4 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 16, ptr addrspace(1) %o4
  %o5 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 32, ptr addrspace(1) %o5
  %o6 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 64, ptr addrspace(1) %o6
  %o7 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 128, ptr addrspace(1) %o7
  %o8 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 256, ptr addrspace(1) %o8
  %o9 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 512, ptr addrspace(1) %o9
  %o10 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 1024, ptr addrspace(1) %o10
  %o11 = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 2048, ptr addrspace(1) %o11
  %d.at = getelementptr i8, ptr addrspace(1) %o11, i64 64
  %d = select i1 %c, ptr addrspace(1) %d.at, ptr addrspace(1) %o11
  call void @rt_collect()
  %d.back = getelementptr i8, ptr addrspace(1) %d, i64 -64
  %s0 = load volatile i64, ptr addrspace(1) %d.back
  %v0 = load volatile i64, ptr addrspace(1) %o0
  %s1 = add i64 %s0, %v0
  %v1 = load volatile i64, ptr addrspace(1) %o1
  %s2 = add i64 %s1, %v1
  %v2 = load volatile i64, ptr addrspace(1) %o2
  %s3 = add i64 %s2, %v2
  %v3 = load volatile i64, ptr addrspace(1) %o3
  %s4 = add i64 %s3, %v3
  %v4 = load volatile i64, ptr addrspace(1) %o4
  %s5 = add i64 %s4, %v4
  %v5 = load volatile i64, ptr addrspace(1) %o5
  %s6 = add i64 %s5, %v5
  %v6 = load volatile i64, ptr addrspace(1) %o6
  %s7 = add i64 %s6, %v6
  %v7 = load volatile i64, ptr addrspace(1) %o7
  %s8 = add i64 %s7, %v7
  %v8 = load volatile i64, ptr addrspace(1) %o8
  %s9 = add i64 %s8, %v8
  %v9 = load volatile i64, ptr addrspace(1) %o9
  %s10 = add i64 %s9, %v9
  %v10 = load volatile i64, ptr addrspace(1) %o10
  %s11 = add i64 %s10, %v10
  %v11 = load volatile i64, ptr addrspace(1) %o11
  %s12 = add i64 %s11, %v11
  ret i64 %s12
}
