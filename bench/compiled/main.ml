(* Every minor collection scans the globals of the module that is being initialised. This module has
   none, so OCaml does not pay for the program's. *)
let () = Tower.serve Program.program
