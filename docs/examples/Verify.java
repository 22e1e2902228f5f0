// Run with: java Verify.java (JDK 11 or later). In a real program, use your JSON library.
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

public class Verify {
    static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    static String call(String path, String body) throws Exception {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(System.getenv("VERIFYONCE_URL") + "/v1/verifications" + path))
                .header("Authorization", "Bearer " + System.getenv("VERIFYONCE_KEY"))
                .header("Prefer", "wait=30")
                .timeout(Duration.ofSeconds(40));
        if (body != null) {
            request.POST(HttpRequest.BodyPublishers.ofString(body));
        }
        HttpResponse<String> response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() >= 300) {
            throw new IllegalStateException(response.body());
        }
        return response.body();
    }

    static String field(String json, String name) {
        Matcher found = Pattern.compile("\"" + name + "\":\"([^\"]*)\"").matcher(json);
        return found.find() ? found.group(1) : "";
    }

    public static void main(String[] args) throws Exception {
        String result = call("", "{\"phone\": \"13800000001\", \"id_number\": \"119999196001010019\", \"name\": \"\u6d4b\u7532\u4e59\"}");
        while (field(result, "status").matches("queued|running")) {
            Thread.sleep(500);
            result = call("/" + field(result, "id"), null);
        }
        System.out.println(field(result, "status").equals("completed") ? field(result, "verdict") : field(result, "message"));
    }
}
