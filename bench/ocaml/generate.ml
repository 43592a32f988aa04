(* Prints the functions of a tower, given FUNCTIONS-FEWEST-MOST as in bench/tower.h. Each reads its
   objects after its call, so they are the roots of its frame, and it has no others.

   OCaml hashes return addresses by their low bits, so its time depends on the size of this code. As
   it stands few collide; small changes have made its scan of `scattered` half as slow again. *)

let print_function index roots =
  Printf.printf "  functions.(%d) <- (fun at ->\n" index;
  for i = 1 to roots do
    Printf.printf "    let r%d = objects.(script.(at + %d)) in\n" i i
  done;
  print_string "    let sum = functions.(script.(at + floor_size)) (at + floor_size) in\n";
  print_string "    sum + 1";
  for i = 1 to roots do
    Printf.printf " + r%d.index" i
  done;
  print_string ");\n"

let print_tower count fewest most =
  print_string "open Tower\n";
  (* In groups, since the compiler is slow on one huge definition. *)
  let group = 64 in
  for first = 0 to (count - 1) / group do
    print_string "let[@inline never] define () =\n";
    for index = first * group to min count ((first + 1) * group) - 1 do
      print_function index (fewest + (index mod (most - fewest + 1)))
    done;
    print_string "  ()\nlet () = define ()\n"
  done;
  Printf.printf "let () = serve (tower %d %d %d)\n" count fewest most

let () = Scanf.sscanf Sys.argv.(1) "%d-%d-%d" print_tower
