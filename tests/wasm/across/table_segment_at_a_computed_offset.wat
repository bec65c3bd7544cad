;; A segment whose place is not known may cover any entry.
;; run 0: gives 1
;; stays: call_indirect
(module
  (type $get (sub (func (result i32))))
  (type $narrow (sub $get (func (result i32))))
  (table $t 4 funcref) (elem (table $t) (i32.const 0) func $one $two $other)
  (elem (table $t) (offset (i32.sub (i32.const 4) (i32.const 3))) func $one)
  (func $one (type $get) (i32.const 1))
  (func $two (type $narrow) (i32.const 2))
  (func $other (result i64) (i64.const 3))
  (func (export "run") (param $n i32) (result i32)
    (call_indirect $t (type $get) (i32.const 1))))
