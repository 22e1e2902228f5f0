package console

import (
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"

	"github.com/hibiken/asynqmon"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/server/admin"
)

const asynqmonPolicy = admin.ContentSecurityPolicy + "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"

// unusableLinkPattern matches asynqmon's web fonts, which are on another host, and its manifest, which browsers fetch with no credentials.
var unusableLinkPattern = regexp.MustCompile(`<link rel="(stylesheet" href="https:|manifest")[^>]*>`)

// asynqmonHead is added to asynqmon's page. Its charts break below 960 px, and on a touch screen a tap can hit a hidden Delete
// button, so phones are redirected to /queues. The script also goes to the sign-in page once the session has ended.
const asynqmonHead = `<style>
#root > div > div { min-width: 960px }
#back { position: fixed; top: 16px; right: 24px; z-index: 2000; padding: 4px 10px; border-radius: 6px;
  font: 15px system-ui, sans-serif; color: #3559c7; background: #fff }
</style>
<script>
if (matchMedia("(max-width: 759px), (pointer: coarse)").matches) location.replace("/queues");
setInterval(async () => {
  const response = await fetch(location.origin + "/banners", { headers: { "X-Refresh": "1" } }).catch(() => null);
  if (response?.redirected) location.assign(response.url);
}, 2000);
</script>`

// sharedClient gives asynqmon our client, with its TLS, ACL user and topology.
type sharedClient struct{ client redis.UniversalClient }

func (s sharedClient) MakeRedisClient() any { return s.client }

// newAsynqmonHandler serves asynqmon. It audits each request that can change a queue, and adds a link to the console to the page.
func (c *console) newAsynqmonHandler() handler {
	getHandler := sync.OnceValue(func() http.Handler {
		return asynqmon.New(asynqmon.Options{RootPath: "/asynqmon", RedisConnOpt: sharedClient{c.Redis}})
	})
	return func(req *request) error {
		if req.httpRequest.Method != http.MethodGet && req.httpRequest.Method != http.MethodHead {
			err := req.writeAudit(req.httpRequest.Method+" "+req.httpRequest.URL.Path, req.httpRequest.RemoteAddr)
			if err != nil {
				return err
			}
		}
		req.writer.Header().Set("Content-Security-Policy", asynqmonPolicy)
		if !strings.Contains(req.httpRequest.Header.Get("Accept"), "text/html") || strings.HasPrefix(req.httpRequest.URL.Path, "/asynqmon/api/") {
			getHandler().ServeHTTP(req.writer, req.httpRequest)
			return nil
		}

		recorder := httptest.NewRecorder()
		getHandler().ServeHTTP(recorder, req.httpRequest)
		backLink := `<a id="back" href="/queues">` + html.EscapeString(req.Lang.T("Back to the console")) + "</a>"
		page := strings.NewReplacer("</head>", asynqmonHead+"</head>", "</body>", backLink+"</body>").Replace(recorder.Body.String())
		req.writer.Header().Set("Content-Type", recorder.Header().Get("Content-Type"))
		req.writer.WriteHeader(recorder.Code)
		_, _ = io.WriteString(req.writer, unusableLinkPattern.ReplaceAllString(page, ""))
		return nil
	}
}
