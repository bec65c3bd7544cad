;; A variable starts as a tagged integer, and is a box later.
;; run 7: gives 9, allocs 0
;; run 1: gives 0, allocs 0
(module
  (type $box (struct (field $v i64)))
  (type (func (param i32) (result i64)))
  (export "run" (func 0))
  (func (type 1) (param $n i32) (result i64)
    (local $i i32) (local $s i64) (local $t (ref eq))
    i32.const 0
    ref.i31
    local.set $t
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $i
        i32.const 1
        i32.and
        if
          local.get $t
          ref.test (ref i31)
          if (result i64)
            local.get $t
            ref.cast (ref i31)
            i31.get_u
            i64.extend_i32_u
          else
            local.get $t
            ref.cast (ref $box)
            struct.get $box $v
          end
          local.get $i
          i64.extend_i32_u
          i64.add
          struct.new $box
          local.set $t
        end
        local.get $i
        i32.const 1
        i32.add
        local.set $i
        br $next
      end
    end
    local.get $t
    ref.test (ref i31)
    if (result i64)
      local.get $t
      ref.cast (ref i31)
      i31.get_u
      i64.extend_i32_u
    else
      local.get $t
      ref.cast (ref $box)
      struct.get $box $v
    end
  )
)
