(* bench/tower.c in OCaml. A request is a line, SEED DEPTH YOUNG_PERCENT SAMPLES EVICTS. The reply
   is the checksum and then each sample's nanoseconds, as 64-bit words. *)

type shape = { count : int; fewest : int; most : int }

(* Mutable, so that the compiler cannot read it before the call and drop the root. *)
type obj = { mutable index : int }

let max_depth = 10_000
let max_functions = 4096
let object_count = 4096
let first_young = object_count - (object_count / 10)

(* A floor is its function's index, and then those of its objects. *)
let floor_size = 9
let script = Array.make ((max_depth + 1) * floor_size) 0
let objects = Array.init object_count (fun index -> { index })
let functions : (int -> int) array = Array.make (max_functions + 1) (fun _ -> 0)

(* The generator of srand48 and lrand48, as POSIX defines it. *)
let state = ref 0
let seed_with seed = state := (seed lsl 16) lor 0x330E

let pick bound =
  state := ((!state * 0x5DEECE66D) + 0xB) land ((1 lsl 48) - 1);
  (!state lsr 17) mod bound

let deal shape depth young_percent =
  for floor = 0 to depth - 1 do
    let at = floor * floor_size and called = pick shape.count in
    script.(at) <- called;
    for i = 1 to shape.fewest + (called mod (shape.most - shape.fewest + 1)) do
      script.(at + i) <-
        (if pick 100 < young_percent then first_young + pick (object_count - first_young)
         else pick first_young)
    done
  done;
  script.(depth * floor_size) <- max_functions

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

let answer shape seed depth young_percent samples evicts =
  if depth > max_depth then invalid_arg "the tower is too deep";
  let times = Array.make samples 0 in
  functions.(max_functions) <-
    (fun _ ->
      for i = 0 to samples - 1 do
        times.(i) <- time_collection (evicts <> 0)
      done;
      0);
  seed_with seed;
  deal shape depth young_percent;
  collect_with_slice ();
  if young_percent > 0 then
    for index = first_young to object_count - 1 do
      objects.(index) <- { index }
    done;
  reply (functions.(script.(0)) 0);
  Array.iter reply times;
  flush stdout

let rec serve shape =
  match List.map int_of_string (String.split_on_char ' ' (read_line ())) with
  | [ seed; depth; young_percent; samples; evicts ] ->
      answer shape seed depth young_percent samples evicts;
      serve shape
  | _ -> invalid_arg "a request has five numbers"
  | exception End_of_file -> ()
