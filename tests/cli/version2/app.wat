(module
  (type $box (struct (field i32)))
  (func $open (param (ref $box)) (result i32) (struct.get $box 0 (local.get 0)))
  (@metadata.code.inline "\00")
  (func $keep (export "keep") (param i32) (result anyref) (struct.new $box (local.get 0)))
  (func $run (export "run") (param i32) (result i32) (call $open (struct.new $box (local.get 0)))))
