package dedupe_test

import (
	"testing"

	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestMain(m *testing.M) { redistest.RunWithoutLeaks(m) }
