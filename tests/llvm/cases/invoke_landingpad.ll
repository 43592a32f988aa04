; Two invokes: the first returns, the second collects and then unwinds. A root
; and a derived pointer are read in the landing pad only. Needs the system
; unwinder (_Unwind_ForcedUnwind and __gcc_personality_v0).
; expect: 808
; derived: yes

declare ptr addrspace(1) @rt_alloc(i64, i64)
declare void @rt_collect()

declare i32 @__gcc_personality_v0(...)
declare i32 @_Unwind_ForcedUnwind(ptr, ptr, ptr) "gc-leaf-function"

@exception = internal global [8 x i64] zeroinitializer, align 16

define internal i32 @keep_going(i32 %version, i32 %actions, i64 %class, ptr %exc, ptr %context, ptr %arg) {
  ret i32 0
}
@yes = internal global i1 true

define internal void @maybe_throw(i1 %throw) noinline gc "statepoint-example" {
entry:
  call void @rt_collect()
  br i1 %throw, label %raise, label %out
raise:
  %code = call i32 @_Unwind_ForcedUnwind(ptr @exception, ptr @keep_going, ptr null)
  br label %out
out:
  ret void
}

define i64 @run() gc "statepoint-example" personality ptr @__gcc_personality_v0 {
entry:
  %c = load volatile i1, ptr @yes
  %a = call ptr addrspace(1) @rt_alloc(i64 0, i64 1)
  store i64 800, ptr addrspace(1) %a
  %b = call ptr addrspace(1) @rt_alloc(i64 0, i64 2)
  %d.at = getelementptr i8, ptr addrspace(1) %b, i64 8
  %d = select i1 %c, ptr addrspace(1) %d.at, ptr addrspace(1) %b
  store i64 8, ptr addrspace(1) %d
  invoke void @maybe_throw(i1 false) to label %second unwind label %too_early
second:
  invoke void @maybe_throw(i1 true) to label %not_thrown unwind label %caught
too_early:
  %pad0 = landingpad token cleanup
  ret i64 -1
not_thrown:
  ret i64 -2
caught:
  %pad1 = landingpad token cleanup
  call void @rt_collect()
  %x = load i64, ptr addrspace(1) %a
  %y = load i64, ptr addrspace(1) %d
  %r = add i64 %x, %y
  ret i64 %r
}
