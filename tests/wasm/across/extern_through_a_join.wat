;; Two objects meet as `externref`.
;; run 7: gives 30, allocs 0
(module
  (type $box (struct (field $v i64)))
  (type (func (param i32) (result i64)))
  (export "run" (func 0))
  (func (type 1) (param $n i32) (result i64)
    (local $i i32) (local $s i64) (local $e externref)
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $i
        i32.const 1
        i32.and
        if (result externref)
          local.get $i
          i64.extend_i32_u
          struct.new $box
          extern.convert_any
        else
          local.get $s
          struct.new $box
          extern.convert_any
        end
        local.set $e
        local.get $s
        local.get $e
        any.convert_extern
        ref.cast (ref $box)
        struct.get $box $v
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
