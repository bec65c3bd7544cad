;; One caller always asks for an empty array, so the length is tested. Another array of the type is compared.
;; run 5: gives 16, allocs 7
(module
  (type $items (array (mut i32)))
  (type $list (struct (field (ref $items))))
  (type $map (struct (field (ref $items)) (field i32)))
  (global $list (mut (ref null $list)) (ref.null none))
  (global $map (mut (ref null $map)) (ref.null none))
  (global $items (mut (ref null $items)) (ref.null none))
  (func $reset (export "reset") (param $length i32)
    (global.set $items (array.new_default $items (local.get $length))))
  (func (export "same") (result i32)
    (ref.eq (struct.get $map 0 (global.get $map)) (struct.get $list 0 (global.get $list))))
  (func (export "run") (param $n i32) (result i32) (local $sum i32)
    (global.set $map (struct.new $map (array.new_default $items (i32.const 0)) (local.get $n)))
    (loop $next
      (call $reset (i32.const 0))
      (local.set $sum (i32.add (local.get $sum) (array.len (global.get $items))))
      (call $reset (local.get $n))
      (local.set $sum (i32.add (local.get $sum) (array.len (global.get $items))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.add (local.get $sum) (i32.const 1))))
