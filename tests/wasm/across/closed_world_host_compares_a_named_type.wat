;; The promise does not cover a type that an export names.
;; run 5: gives 0, allocs 5
;; closed world
(module
  (type $box (struct (field i64)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "old") (result (ref null $box)) (global.get $old))
  (func (export "new") (result (ref null $box)) (global.get $new))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i64.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.const 0)))
;; host
(module
  (type $box (struct (field i64)))
  (import "m" "run" (func $run (param i32) (result i32)))
  (import "m" "old" (func $old (result (ref null $box)))) (import "m" "new" (func $new (result (ref null $box))))
  (func (export "run") (param i32) (result i32)
    (drop (call $run (local.get 0)))
    (ref.eq (call $old) (call $new))))
