;; An object that is made once is still not the equal one of the input.
;; run 5: gives 0, allocs 0
(module
  (type $box (struct (field i64)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (global $fixed (ref $box) (struct.new $box (i64.const 1)))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i64.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (ref.eq (global.get $old) (global.get $fixed))))
