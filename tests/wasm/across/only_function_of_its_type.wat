;; A reference of this type is one function, or null.
;; run 10: gives 55, allocs 0
;; run 21: traps
(module
  (type $box (struct (field i32)))
  (type $use (func (param (ref $box)) (result i32)))
  (global $code (mut (ref null $use)) (ref.func $read))
  (func $read (type $use)
    (if (i32.eq (struct.get $box 0 (local.get 0)) (i32.const 20)) (then (global.set $code (ref.null nofunc))))
    (struct.get $box 0 (local.get 0)))
  (func (export "run") (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (call_ref $use (struct.new $box (local.get $n)) (global.get $code))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
