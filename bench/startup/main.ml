(* bench/startup/host.c in OCaml. It uses no module of the standard library but Stdlib, since each
   would add its own call sites. *)
open Script

external length : 'a array -> int = "%array_length"
external get : 'a array -> int -> 'a = "%array_safe_get"
external set : 'a array -> int -> 'a -> unit = "%array_safe_set"
external collect : unit -> unit = "caml_gc_minor"

let () =
  Unit1.define0 ();
  set functions (length functions - 1) Unit1.top;
  for i = 0 to length objects - 1 do
    set objects i { index = 0 }
  done;
  (at_top :=
     fun () ->
       collect ();
       for i = 0 to length objects - 1 do
         (get objects i).index <- i
       done);
  if get functions (get script 0) 0 <> checksum then failwith "the frames read a wrong checksum"
