(* bench/tower.c and bench/compiled/serve.c in OCaml. bench/peer.h gives the protocol. *)

(* The arrays go by a function's index. `functions` has a further entry, for the top of the stack. *)
type program = { functions : (int -> int) array; roots : int array; frames : int array }

(* Mutable, so that the compiler cannot read it before the call and drop the root. *)
type obj = { mutable index : int }

let max_depth = 10_000
let object_count = 4096
let first_young = object_count - (object_count / 10)

(* A floor is its function's index, and then those of its objects. *)
let floor_size = 9
let script = Array.make ((max_depth + 1) * floor_size) 0
let objects = Array.init object_count (fun index -> { index })
let function_table count : (int -> int) array = Array.make (count + 1) (fun _ -> 0)

(* For the program that generate.ml prints. Its functions take the numbers of roots from `fewest` to
   `most` in turn. *)
let functions = function_table 4096

let[@inline never] tower count fewest most =
  let roots = Array.init count (fun index -> fewest + (index mod (most - fewest + 1))) in
  { functions; roots; frames = Array.make count 1 }

(* The generator of srand48 and lrand48, as POSIX defines it. *)
let state = ref 0
let seed_with seed = state := (seed lsl 16) lor 0x330E

let pick bound =
  state := ((!state * 0x5DEECE66D) + 0xB) land ((1 lsl 48) - 1);
  (!state lsr 17) mod bound

let deal program depth young_percent =
  let count = Array.length program.roots and at = ref 0 and frames_left = ref depth in
  while !frames_left > 0 do
    let called = pick count in
    if program.frames.(called) <= !frames_left then begin
      script.(!at) <- called;
      for i = 1 to program.roots.(called) do
        script.(!at + i) <-
          (if pick 100 < young_percent then first_young + pick (object_count - first_young)
           else pick first_young)
      done;
      frames_left := !frames_left - program.frames.(called);
      at := !at + floor_size
    end
  done;
  script.(!at) <- count

external clock_gettime : (int[@untagged]) -> bytes -> (int[@untagged]) = "none" "clock_gettime"
  [@@noalloc]

let timespec = Bytes.create 16

let nanoseconds () =
  let monotonic = 1 in
  ignore (clock_gettime monotonic timespec);
  (Int64.to_int (Bytes.get_int64_le timespec 0) * 1_000_000_000)
  + Int64.to_int (Bytes.get_int64_le timespec 8)

let evicting = lazy Bigarray.(Array1.create int8_unsigned c_layout (64 lsl 20))

let evict_caches () =
  let memory = Lazy.force evicting and line = 64 in
  for i = 0 to (Bigarray.Array1.dim memory / line) - 1 do
    memory.{i * line} <- memory.{i * line} + 1
  done

let minor_collections () = (Gc.quick_stat ()).minor_collections
let promoted_words () = int_of_float (Gc.quick_stat ()).promoted_words

external request_major_slice : unit -> (int[@untagged]) = "none" "caml_request_major_slice"
  [@@noalloc]

(* Every other Gc.minor also does a slice of major collection. The one after this does not, unless
   a major cycle has just ended. *)
let collect_with_slice () =
  ignore (request_major_slice ());
  Gc.minor ()

let time_collection evicts =
  (* This allocates too, and Gc.minor skips the stack unless something has been allocated. *)
  let before = minor_collections () in
  if evicts then evict_caches ();
  let start = nanoseconds () in
  Gc.minor ();
  let taken = nanoseconds () - start in
  (* Nothing has been allocated since, so this one neither scans nor counts. *)
  collect_with_slice ();
  if minor_collections () = before then failwith "Gc.minor did not collect";
  taken

let reply number =
  let word = Bytes.create 8 in
  Bytes.set_int64_le word 0 (Int64.of_int number);
  print_bytes word

let answer program seed depth young_percent samples evicts =
  if depth > max_depth then invalid_arg "the tower is too deep";
  let times = Array.make samples 0 in
  let first_renewed = if young_percent > 0 then first_young else object_count in
  program.functions.(Array.length program.roots) <-
    (fun _ ->
      for i = 0 to samples - 1 do
        times.(i) <- time_collection (evicts <> 0)
      done;
      (* A young object holds its index only once it has been promoted. *)
      for index = first_renewed to object_count - 1 do
        objects.(index).index <- index
      done;
      0);
  seed_with seed;
  deal program depth young_percent;
  collect_with_slice ();
  let before = promoted_words () in
  for index = first_renewed to object_count - 1 do
    objects.(index) <- { index = 0 }
  done;
  let checksum = program.functions.(script.(0)) 0 in
  if promoted_words () - before < 2 * (object_count - first_renewed) then
    failwith "Gc.minor did not promote every young object";
  reply checksum;
  Array.iter reply times;
  flush stdout

let rec serve program =
  match List.map int_of_string (String.split_on_char ' ' (read_line ())) with
  | [ seed; depth; young_percent; samples; evicts ] ->
      answer program seed depth young_percent samples evicts;
      serve program
  | _ -> invalid_arg "a request has five numbers"
  | exception End_of_file -> ()
