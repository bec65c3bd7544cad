;; A blank object stands in where null is not allowed.
;; run 5: gives 5, allocs 1
(module
  (type $box (struct (field i32)))
  (type $node (struct (field i32) (field (ref $box))))
  (global $last (mut (ref null $node)) (ref.null none))
  (func (export "run") (param $n i32) (result i32)
    (global.set $last (struct.new $node (local.get $n) (struct.new $box (local.get $n))))
    (struct.get $node 0 (global.get $last))))
