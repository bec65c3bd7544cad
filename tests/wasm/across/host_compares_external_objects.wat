;; The host can compare what it gets as `externref`.
;; run 5: gives 0, allocs 5
(module
  (type $box (struct (field i64)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "old") (result externref) (extern.convert_any (global.get $old)))
  (func (export "new") (result externref) (extern.convert_any (global.get $new)))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i64.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.const 0)))
;; host
(module
  (import "m" "run" (func $run (param i32) (result i32)))
  (import "m" "old" (func $old (result externref))) (import "m" "new" (func $new (result externref)))
  (func (export "run") (param i32) (result i32)
    (drop (call $run (local.get 0)))
    (ref.eq (ref.cast eqref (any.convert_extern (call $old))) (ref.cast eqref (any.convert_extern (call $new))))))
