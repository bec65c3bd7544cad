;; A bulk operation writes too.
;; run 5: gives 0, allocs 5
(module
  (type $box (array (mut i32)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (array.new_default $box (i32.const 2)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (array.fill $box (global.get $new) (i32.const 0) (i32.const 9) (i32.const 2))
    (array.get $box (global.get $old) (i32.const 1))))
