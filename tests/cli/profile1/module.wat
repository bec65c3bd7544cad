(module
  (type $method (func (param i32) (result i32)))
  (type $box (struct (field i32)))
  (table 2 funcref)
  (elem (i32.const 0) $same $boxed)
  (func $same (type $method) (local.get 0))
  (func $boxed (type $method) (struct.get $box 0 (struct.new $box (local.get 0))))
  (func (export "run") (param $n i32)
    (loop $again
      (call_indirect (type $method) (local.get $n) (i32.gt_u (local.get $n) (i32.const 3)))
      (br_if $again (local.tee $n (i32.sub (i32.const 1)))))))
