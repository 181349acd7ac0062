//go:build linux

package main

func (s *suite) score() {}
