import java.io.InputStream;
import java.net.URI;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Prints what a URL holds, and then whether a public authority is still trusted. */
public class Fetch {
    public static void main(String[] args) throws Exception {
        try (InputStream body = URI.create(args[0]).toURL().openStream()) {
            System.out.println(new String(body.readAllBytes()));
        }
        TrustManagerFactory factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init((KeyStore) null);
        for (X509Certificate root : ((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers()) {
            if (root.getSubjectX500Principal().getName().startsWith("CN=ISRG Root X1,")) {
                System.out.println("public roots too");
                return;
            }
        }
    }
}
