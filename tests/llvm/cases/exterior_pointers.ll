; Derived pointers far outside their object: below it, above the whole heap, and
; exactly at another object, which moves by another distance once the object
; between them has died. Each must follow its own base.
; expect: 2121
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

@far = internal global i64 1099511627776

define i64 @run() gc "statepoint-example" {
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 7, ptr addrspace(1) %a
  %between = call ptr addrspace(1) @rt_alloc(i64 0, i64 50)
  %b = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 2100, ptr addrspace(1) %b
  store volatile i64 0, ptr addrspace(1) %between
  %up = load volatile i64, ptr @far
  %down = sub i64 0, %up
  %a.bits = ptrtoint ptr addrspace(1) %a to i64
  %b.bits = ptrtoint ptr addrspace(1) %b to i64
  %gap.now = sub i64 %b.bits, %a.bits
  store volatile i64 %gap.now, ptr @far
  %gap = load volatile i64, ptr @far
  %known = icmp ne i64 %up, 0
  %above.at = getelementptr i8, ptr addrspace(1) %a, i64 %up
  %above = select i1 %known, ptr addrspace(1) %above.at, ptr addrspace(1) %a
  %below.at = getelementptr i8, ptr addrspace(1) %a, i64 %down
  %below = select i1 %known, ptr addrspace(1) %below.at, ptr addrspace(1) %a
  %other.at = getelementptr i8, ptr addrspace(1) %a, i64 %gap
  %other = select i1 %known, ptr addrspace(1) %other.at, ptr addrspace(1) %a
  call void @rt_collect()
  call void @rt_collect()
  %back = sub i64 0, %gap
  %p = getelementptr i8, ptr addrspace(1) %above, i64 %down
  %q = getelementptr i8, ptr addrspace(1) %below, i64 %up
  %r = getelementptr i8, ptr addrspace(1) %other, i64 %back
  %x = load i64, ptr addrspace(1) %p
  %y = load i64, ptr addrspace(1) %q
  %z = load i64, ptr addrspace(1) %r
  %w = load i64, ptr addrspace(1) %b
  %s0 = add i64 %x, %y
  %s1 = add i64 %z, %w
  %s = add i64 %s0, %s1
  ret i64 %s
}
