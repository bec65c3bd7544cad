;; The last segment for an entry decides, also over the filler.
;; run 0: gives 2
;; gone: call_indirect
(module
  (type $get (sub (func (result i32))))
  (type $narrow (sub $get (func (result i32))))
  (table $t 4 funcref (ref.func $one))
  (elem (table $t) (i32.const 0) func $one $one) (elem (table $t) (i32.const 1) func $two)
  (func $one (type $get) (i32.const 1))
  (func $two (type $narrow) (i32.const 2))
  (func $other (result i64) (i64.const 3))
  (func (export "run") (param $n i32) (result i32)
    (call_indirect $t (type $get) (i32.sub (i32.const 3) (i32.const 2)))))
