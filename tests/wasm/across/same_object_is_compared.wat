;; Two objects of one site are compared.
;; run 5: gives 0, allocs 5
(module
  (type $box (struct (field i64)))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (i64.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (ref.eq (global.get $old) (global.get $new))))
