; A pointer one past the end of an object, which is also where its neighbour
; begins, and a root to an object with no fields at all.
; The select on a volatile flag keeps LLVM from recomputing the pointer after
; the call, so the stack map really has a derived entry.
; expect: 1957
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

@yes = internal global i1 true

define i64 @run() gc "statepoint-example" {
  %c = load volatile i1, ptr @yes
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 3)
  %a.2 = getelementptr i64, ptr addrspace(1) %a, i64 2
  store i64 57, ptr addrspace(1) %a.2
  %end.at = getelementptr i8, ptr addrspace(1) %a, i64 24
  %end = select i1 %c, ptr addrspace(1) %end.at, ptr addrspace(1) %a
  %empty = call ptr addrspace(1) @rt_alloc(i64 0, i64 0)
  %b = call ptr addrspace(1) @rt_alloc(i64 1, i64 1)
  store ptr addrspace(1) %empty, ptr addrspace(1) %b
  %b.w = getelementptr i64, ptr addrspace(1) %b, i64 1
  store i64 900, ptr addrspace(1) %b.w
  call void @rt_collect()
  %last = getelementptr i64, ptr addrspace(1) %end, i64 -1
  %x = load i64, ptr addrspace(1) %last
  %y = load i64, ptr addrspace(1) %b.w
  %e = load ptr addrspace(1), ptr addrspace(1) %b
  %same = icmp eq ptr addrspace(1) %e, %empty
  %bonus = select i1 %same, i64 1000, i64 0
  %s = add i64 %x, %y
  %r = add i64 %s, %bonus
  ret i64 %r
}
