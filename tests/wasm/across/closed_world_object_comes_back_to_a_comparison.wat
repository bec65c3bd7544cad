;; What the host hands back may be compared by the module.
;; run 5: gives 0, allocs 5
;; closed world
(module
  (type $box (struct (field i64)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "old") (result eqref) (global.get $old))
  (func (export "new") (result eqref) (global.get $new))
  (func (export "same") (param eqref eqref) (result i32) (ref.eq (local.get 0) (local.get 1)))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i64.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.const 0)))
;; host
(module
  (import "m" "run" (func $run (param i32) (result i32)))
  (import "m" "old" (func $old (result eqref))) (import "m" "new" (func $new (result eqref)))
  (import "m" "same" (func $same (param eqref eqref) (result i32)))
  (func (export "run") (param i32) (result i32)
    (drop (call $run (local.get 0)))
    (call $same (call $old) (call $new))))
