;; An object that is made once can hold a function, a null, a global and another such object.
;; run 5: gives 15, allocs 0
(module
  (type $inner (struct (field i32))) (type $get (func (result i32)))
  (type $box (struct (field (ref func)) (field externref) (field (ref $inner)) (field (ref $inner))))
  (global $old (mut (ref null $box)) (ref.null none))
  (global $new (mut (ref null $box)) (ref.null none))
  (global $fixed (ref $inner) (struct.new $inner (i32.const 3)))
  (func $unused) (func $five (type $get) (i32.const 5)) (elem declare func $five)
  (func (export "run") (param $n i32) (result i32)
    (loop $next
      (global.set $old (global.get $new))
      (global.set $new (struct.new $box (ref.func $five) (ref.null extern) (global.get $fixed) (struct.new $inner (i32.const 7))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.add (call_ref $get (ref.cast (ref $get) (struct.get $box 0 (global.get $old))))
      (i32.add (struct.get $inner 0 (struct.get $box 2 (global.get $old))) (struct.get $inner 0 (struct.get $box 3 (global.get $old)))))))
