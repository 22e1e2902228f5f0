package program

import (
	"bytes"
	"io"
)

// redactingWriter is the output of the standard logger. net/http logs there whatever a server sends after its response,
// and a vendor's bytes may repeat the identity.
type redactingWriter struct{ output io.Writer }

func (w redactingWriter) Write(line []byte) (int, error) {
	if !bytes.Contains(line, []byte("Unsolicited response")) {
		return w.output.Write(line)
	}
	_, err := io.WriteString(w.output, "a server sent unsolicited bytes after its response, so its connection was closed\n")
	return len(line), err
}
