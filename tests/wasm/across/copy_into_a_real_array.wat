;; A short array is made only to be copied into one of unknown length.
;; run 7: gives 6, allocs 0
;; run 8: traps
(module
  (type $box (struct (field $v i64)))
  (type $a (array (mut i64)))
  (type (func (param i32) (result i64)))
  (global $h (mut (ref $a)) i64.const 5 i32.const 8 array.new $a)
  (export "h" (global $h))
  (export "run" (func 0))
  (func (type 2) (param $n i32) (result i64)
    (local $i i32) (local $s i64)
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        global.get $h
        local.get $i
        local.get $i
        i64.extend_i32_u
        local.get $s
        array.new_fixed $a 2
        i32.const 0
        i32.const 2
        array.copy $a $a
        local.get $s
        global.get $h
        i32.const 1
        array.get $a
        i64.add
        local.set $s
        local.get $i
        i32.const 1
        i32.add
        local.set $i
        br $next
      end
    end
    local.get $s
  )
)
