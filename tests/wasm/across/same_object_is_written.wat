;; A store to one object must not show in the other.
;; run 5: gives 1, allocs 5
(module
  (type $box (struct (field (mut i32))))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (struct.set $box 0 (global.get $new) (i32.const 2))
    (struct.get $box 0 (global.get $old))))
