// Recurses until its stack has moved several times.
package main

import "fmt"

//go:noinline
func descend(depth int, value int) int {
	var frame [200]int
	frame[depth%200] = value
	if depth == 0 {
		return 0
	}
	return descend(depth-1, value) + frame[depth%200]
}

func main() {
	fmt.Println(descend(300, 7))
}
