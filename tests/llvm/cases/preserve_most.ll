; Calls that preserve most registers, so roots stay in argument registers: across the
; runtime itself, across a function that saves them in its own frame, and across two
; that leave them alone, one of which has no records.
; llc-flags: -max-registers-for-gc-values=16 -fixup-allow-gcptr-in-csr
; expect: 16383

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare preserve_mostcc void @rt_collect() nonlazybind

define internal ptr addrspace(1) @box(i64 %n) noinline gc "statepoint-example" {
  %box = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 %n, ptr addrspace(1) %box
  ret ptr addrspace(1) %box
}

define internal preserve_mostcc void @slow_path() noinline gc "statepoint-example" {
  %dropped = call ptr addrspace(1) @box(i64 0)
  ret void
}

define internal preserve_mostcc void @unmanaged() noinline "frame-pointer"="all" {
  call preserve_mostcc void @rt_collect()
  ret void
}

define internal preserve_mostcc void @passes_on() noinline "frame-pointer"="all" gc "statepoint-example" {
  call preserve_mostcc void @unmanaged()
  ret void
}

define internal void @fill(ptr addrspace(1) %holder) noinline gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %n = shl i64 1, %i
  %box = call ptr addrspace(1) @box(i64 %n)
  %at = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 %i
  store ptr addrspace(1) %box, ptr addrspace(1) %at
  %next = add i64 %i, 1
  %full = icmp eq i64 %next, 14
  br i1 %full, label %out, label %loop
out:
  ret void
}

define i64 @run() gc "statepoint-example" {
  %holder = call ptr addrspace(1) @rt_alloc(i64 14, i64 0)
  call void @fill(ptr addrspace(1) %holder)
  %h0 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 0
  %o0 = load volatile ptr addrspace(1), ptr addrspace(1) %h0
  %h1 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 1
  %o1 = load volatile ptr addrspace(1), ptr addrspace(1) %h1
  %h2 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 2
  %o2 = load volatile ptr addrspace(1), ptr addrspace(1) %h2
  %h3 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 3
  %o3 = load volatile ptr addrspace(1), ptr addrspace(1) %h3
  %h4 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 4
  %o4 = load volatile ptr addrspace(1), ptr addrspace(1) %h4
  %h5 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 5
  %o5 = load volatile ptr addrspace(1), ptr addrspace(1) %h5
  %h6 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 6
  %o6 = load volatile ptr addrspace(1), ptr addrspace(1) %h6
  %h7 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 7
  %o7 = load volatile ptr addrspace(1), ptr addrspace(1) %h7
  %h8 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 8
  %o8 = load volatile ptr addrspace(1), ptr addrspace(1) %h8
  %h9 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 9
  %o9 = load volatile ptr addrspace(1), ptr addrspace(1) %h9
  %h10 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 10
  %o10 = load volatile ptr addrspace(1), ptr addrspace(1) %h10
  %h11 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 11
  %o11 = load volatile ptr addrspace(1), ptr addrspace(1) %h11
  %h12 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 12
  %o12 = load volatile ptr addrspace(1), ptr addrspace(1) %h12
  %h13 = getelementptr ptr addrspace(1), ptr addrspace(1) %holder, i64 13
  %o13 = load volatile ptr addrspace(1), ptr addrspace(1) %h13
  call preserve_mostcc void @rt_collect()
  call preserve_mostcc void @slow_path()
  call preserve_mostcc void @passes_on()
  %v0 = load volatile i64, ptr addrspace(1) %o0
  %s0 = add i64 0, %v0
  %v1 = load volatile i64, ptr addrspace(1) %o1
  %s1 = add i64 %s0, %v1
  %v2 = load volatile i64, ptr addrspace(1) %o2
  %s2 = add i64 %s1, %v2
  %v3 = load volatile i64, ptr addrspace(1) %o3
  %s3 = add i64 %s2, %v3
  %v4 = load volatile i64, ptr addrspace(1) %o4
  %s4 = add i64 %s3, %v4
  %v5 = load volatile i64, ptr addrspace(1) %o5
  %s5 = add i64 %s4, %v5
  %v6 = load volatile i64, ptr addrspace(1) %o6
  %s6 = add i64 %s5, %v6
  %v7 = load volatile i64, ptr addrspace(1) %o7
  %s7 = add i64 %s6, %v7
  %v8 = load volatile i64, ptr addrspace(1) %o8
  %s8 = add i64 %s7, %v8
  %v9 = load volatile i64, ptr addrspace(1) %o9
  %s9 = add i64 %s8, %v9
  %v10 = load volatile i64, ptr addrspace(1) %o10
  %s10 = add i64 %s9, %v10
  %v11 = load volatile i64, ptr addrspace(1) %o11
  %s11 = add i64 %s10, %v11
  %v12 = load volatile i64, ptr addrspace(1) %o12
  %s12 = add i64 %s11, %v12
  %v13 = load volatile i64, ptr addrspace(1) %o13
  %s13 = add i64 %s12, %v13
  ret i64 %s13
}
