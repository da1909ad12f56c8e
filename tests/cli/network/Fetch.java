import java.net.URI;

/** Prints each URL's page. Like most Java programs, it takes no notice of the proxy variables. */
public class Fetch {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            URI.create(url).toURL().openStream().transferTo(System.out);
        }
    }
}
