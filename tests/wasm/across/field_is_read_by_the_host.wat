;; The host can cast what it gets, and read any field.
;; run 5: gives 5, allocs 2
(module
  (type $box (struct (field i32)))
  (type $node (struct (field i32) (field (ref null $box))))
  (global $last (mut (ref null $node)) (ref.null none))
  (func (export "last") (result anyref) (global.get $last))
  (func (export "run") (param $n i32) (result i32)
    (global.set $last (struct.new $node (local.get $n) (struct.new $box (local.get $n))))
    (struct.get $node 0 (global.get $last))))
;; host
(module
  (type $box (struct (field i32)))
  (type $node (struct (field i32) (field (ref null $box))))
  (import "m" "run" (func $run (param i32) (result i32))) (import "m" "last" (func $last (result anyref)))
  (func (export "run") (param i32) (result i32)
    (drop (call $run (local.get 0)))
    (struct.get $box 0 (struct.get $node 1 (ref.cast (ref $node) (call $last))))))
