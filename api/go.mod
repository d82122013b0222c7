module evenwire.internal/api

go 1.25.0
