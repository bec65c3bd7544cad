;; A box is an `externref` from one iteration to the next.
;; run 7: gives 21, allocs 0
(module
  (type $box (struct (field $v i64)))
  (type (func (param i32) (result i64)))
  (export "run" (func 0))
  (func (type 1) (param $n i32) (result i64)
    (local $i i32) (local $s i64) (local $e externref)
    i64.const 0
    struct.new $box
    extern.convert_any
    local.set $e
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $i
        i64.extend_i32_u
        local.get $e
        any.convert_extern
        ref.cast (ref $box)
        struct.get $box $v
        i64.add
        struct.new $box
        extern.convert_any
        local.set $e
        local.get $i
        i32.const 1
        i32.add
        local.set $i
        br $next
      end
    end
    local.get $e
    any.convert_extern
    ref.cast (ref $box)
    struct.get $box $v
  )
)
