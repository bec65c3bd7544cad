;; The method table comes from a global, so it is tested. One of the two methods keeps its argument.
;; run 10: gives 30, allocs 5
(module
  (type $box (struct (field i32)))
  (type $use (func (param (ref $box)) (result i32)))
  (type $methods (struct (field (ref $use))))
  (global $reader (ref $methods) (struct.new $methods (ref.func $read)))
  (global $keeper (ref $methods) (struct.new $methods (ref.func $keep)))
  (global $current (mut (ref $methods)) (global.get $reader))
  (global $kept (export "kept") (mut (ref null $box)) (ref.null none))
  (func $read (type $use) (global.set $current (global.get $keeper)) (struct.get $box 0 (local.get 0)))
  (func $keep (type $use) (global.set $current (global.get $reader)) (global.set $kept (local.get 0)) (i32.const 0))
  (func (export "run") (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (call_ref $use (struct.new $box (local.get $n)) (struct.get $methods 0 (global.get $current)))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
