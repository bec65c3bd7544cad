;; A box is an `externref` for one call.
;; run 7: gives 240, allocs 0
(module
  (type $box (struct (field $v i64)))
  (type (func (param externref) (result i64)))
  (type (func (param i32) (result i64)))
  (export "run" (func 1))
  (func $u (type 1) (param externref) (result i64)
    local.get 0
    any.convert_extern
    ref.cast (ref $box)
    struct.get $box $v
  )
  (func (type 2) (param $n i32) (result i64)
    (local $i i32) (local $s i64)
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $s
        local.get $i
        i64.extend_i32_u
        struct.new $box
        extern.convert_any
        call $u
        i64.add
        local.set $s
        local.get $s
        local.get $s
        struct.new $box
        extern.convert_any
        call $u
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
