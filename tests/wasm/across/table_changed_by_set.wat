;; `table.set` changes the entry.
;; run 0: gives 2
;; run 1: gives 1
;; stays: call_indirect
(module
  (type $get (sub (func (result i32))))
  (type $narrow (sub $get (func (result i32))))
  (table $t 4 funcref) (elem (table $t) (i32.const 0) func $one $two $other)
  (func $one (type $get) (i32.const 1))
  (func $two (type $narrow) (i32.const 2))
  (func $other (result i64) (i64.const 3))
  (func (export "run") (param $n i32) (result i32)
    (if (local.get $n) (then (table.set $t (i32.const 1) (ref.func $one))))
    (call_indirect $t (type $get) (i32.const 1))))
