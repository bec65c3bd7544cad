;; Whoever imports a table can change it.
;; run 0: gives 7
;; stays: call_indirect
(module
  (type $get (sub (func (result i32))))
  (type $narrow (sub $get (func (result i32))))
  (table $t (export "t") 4 funcref) (elem (table $t) (i32.const 0) func $one $two $other)
  (func $one (type $get) (i32.const 1))
  (func $two (type $narrow) (i32.const 2))
  (func $other (result i64) (i64.const 3))
  (func (export "run") (param $n i32) (result i32)
    (call_indirect $t (type $get) (i32.const 1))))
;; host
(module
  (type $get (sub (func (result i32))))
  (import "m" "t" (table $t 4 funcref)) (import "m" "run" (func $run (param i32) (result i32)))
  (func $seven (type $get) (i32.const 7)) (elem (table $t) (i32.const 1) func $seven)
  (export "run" (func $run)))
