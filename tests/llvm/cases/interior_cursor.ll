; An interior pointer walks an array with a collection in every step. The program
; never uses the base again; it is live only because the cursor derives from it.
; expect: 204
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

define i64 @run() gc "statepoint-example" {
entry:
  %arr = call ptr addrspace(1) @rt_alloc(i64 0, i64 8)
  br label %fill
fill:
  %i = phi i64 [ 0, %entry ], [ %i.next, %fill ]
  %i.next = add i64 %i, 1
  %sq = mul i64 %i.next, %i.next
  %at = getelementptr i64, ptr addrspace(1) %arr, i64 %i
  store i64 %sq, ptr addrspace(1) %at
  %filled = icmp eq i64 %i.next, 8
  br i1 %filled, label %scan, label %fill
scan:
  %cur = phi ptr addrspace(1) [ %arr, %fill ], [ %cur.next, %scan ]
  %left = phi i64 [ 8, %fill ], [ %left.next, %scan ]
  %acc = phi i64 [ 0, %fill ], [ %acc.next, %scan ]
  call void @rt_collect()
  %v = load i64, ptr addrspace(1) %cur
  %acc.next = add i64 %acc, %v
  %cur.next = getelementptr i64, ptr addrspace(1) %cur, i64 1
  %left.next = sub i64 %left, 1
  %end = icmp eq i64 %left.next, 0
  br i1 %end, label %out, label %scan
out:
  ret i64 %acc.next
}
