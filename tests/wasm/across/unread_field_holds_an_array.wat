;; Nothing reads the field that a filled array goes to.
;; run 7: gives 0, allocs 7
(module
  (type $box (struct (field $v i64)))
  (type $a (array (mut i64)))
  (type $nd (struct (field (ref $a)) (field anyref)))
  (type (func (result i32)))
  (type (func (param i32) (result i64)))
  (global $g (mut anyref) ref.null none)
  (export "nul" (func 0))
  (export "r" (func 1))
  (export "run" (func 2))
  (func (type 3) (result i32)
    global.get $g
    ref.is_null
  )
  (func (type 3) (result i32)
    global.get $g
    ref.cast (ref $nd)
    struct.get $nd 1
    ref.is_null
  )
  (func (type 4) (param $n i32) (result i64)
    (local $i i32) (local $s i64)
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $i
        i64.extend_i32_u
        i32.const 40
        array.new $a
        global.get $g
        struct.new $nd
        global.set $g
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
