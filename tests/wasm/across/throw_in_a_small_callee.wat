;; The caller catches what a small function makes and throws.
;; run 7: gives 13, allocs 0
(module
  (type $box (struct (field $v i64)))
  (type (func (param (ref $box))))
  (type (func (param i32)))
  (type (func (param i32) (result i64)))
  (tag $e (type 1) (param (ref $box)))
  (export "run" (func 1))
  (func $t (type 2) (param $i i32)
    local.get $i
    i32.const 1
    i32.and
    if
      local.get $i
      i64.extend_i32_u
      struct.new $box
      throw $e
    end
  )
  (func (type 3) (param $n i32) (result i64)
    (local $i i32) (local $s i64)
    block $done
      loop $next
        local.get $i
        local.get $n
        i32.ge_u
        br_if $done
        local.get $s
        block $c (result (ref $box))
          try_table (catch $e $c)
            local.get $i
            call $t
          end
          i64.const 1
          struct.new $box
        end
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
