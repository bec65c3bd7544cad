;; Only the input has the load, which is dead. Any function may get its old code back, so it counts.
;; run 5: gives 5, allocs 2
(module
  (type $box (struct (field i32)))
  (type $node (struct (field i32) (field (ref null $box))))
  (global $last (mut (ref null $node)) (ref.null none))
  (func $fill (export "fill") (param $n i32)
    (global.set $last (struct.new $node (local.get $n) (struct.new $box (local.get $n)))))
  (func (export "run") (param $n i32) (result i32) (local $node (ref $node))
    (call $fill (local.get $n))
    (local.set $node (ref.as_non_null (global.get $last)))
    (drop (struct.get $node 1 (local.get $node)))
    (struct.get $node 0 (local.get $node))))
