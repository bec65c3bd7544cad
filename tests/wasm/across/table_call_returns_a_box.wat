;; One of two methods boxes its result, which the caller only reads. The other gives a constant.
;; run 10: gives 60, allocs 0
(module
  (type $box (struct (field i32)))
  (type $get (func (param i32) (result (ref $box))))
  (table 2 funcref) (elem (i32.const 0) func $boxed $cached)
  (global $six (ref $box) (struct.new $box (i32.const 6)))
  (func $boxed (type $get) (struct.new $box (local.get 0)))
  (func $cached (type $get) (global.get $six))
  (func (export "run") (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (struct.get $box 0 (call_indirect (type $get) (local.get $n) (i32.and (local.get $n) (i32.const 1))))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
