// This program verifies one made-up identity.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/verifyonce/verifyonce/client"
)

func main() {
	api := client.New(os.Getenv("VERIFYONCE_URL"), os.Getenv("VERIFYONCE_KEY"))
	result, err := api.Verify(context.Background(), client.Request{Phone: "13800000001", IDNumber: "119999196001010019", Name: "测甲乙"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
}
