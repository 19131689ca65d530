package example;

import com.google.gson.JsonParser;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.UUID;
import sidepost.v1.Committed;
import sidepost.v1.Delivery;
import sidepost.v1.HandlerGrpc;
import sidepost.v1.Nack;
import sidepost.v1.Outcome;

/**
 * Invoices each shipped order, and publishes InvoiceIssued in the same transaction. This is a
 * callback handler: the sidecar calls it, so there is no stream to keep open.
 */
public final class Invoices extends HandlerGrpc.HandlerImplBase {
  private static final String JDBC_URL = System.getenv("JDBC_URL");
  private static final String PUBLISH =
      "SELECT sidepost.publish('InvoiceIssued', ?, key => ?, id => ?, headers => ?)";

  @Override
  public void handle(Delivery delivery, StreamObserver<Outcome> response) {
    var outcome = Outcome.newBuilder();
    try (var db = DriverManager.getConnection(JDBC_URL)) {
      db.setAutoCommit(false);
      if (ack(db, delivery.getToken())) {
        var shipped = JsonParser.parseString(delivery.getMessage().getPayload().toStringUtf8());
        issueInvoice(db, shipped.getAsJsonObject().get("order").getAsLong());
      }
      db.commit();
      outcome.setCommitted(Committed.getDefaultInstance());
    } catch (SQLException | RuntimeException error) {
      outcome.setNack(Nack.newBuilder().setError(error.toString()));
    }
    response.onNext(outcome.build());
    response.onCompleted();
  }

  private static boolean ack(Connection db, String token) throws SQLException {
    try (var ack = db.prepareStatement("SELECT sidepost.ack(?)")) {
      ack.setString(1, token);
      var result = ack.executeQuery();
      return result.next() && result.getBoolean(1);
    }
  }

  private static void issueInvoice(Connection db, long order) throws SQLException {
    try (var insert = db.prepareStatement("INSERT INTO invoices VALUES (?)");
        var publish = db.prepareStatement(PUBLISH)) {
      insert.setLong(1, order);
      insert.execute();
      publish.setString(1, "{\"order\": %d}".formatted(order));
      publish.setLong(2, order);
      publish.setString(3, UUID.randomUUID().toString());
      publish.setString(4, "{\"language\": \"java\"}");
      publish.execute();
    }
  }

  /** Serves the sidecar on loopback, at the port that the topology's callback names. */
  public static void main(String[] args) throws SQLException, IOException, InterruptedException {
    try (var db = DriverManager.getConnection(JDBC_URL)) {
      db.createStatement().execute("CREATE TABLE IF NOT EXISTS invoices (order_id bigint)");
    }
    int port = Integer.parseInt(System.getenv().getOrDefault("PORT", "50051"));
    NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
        .addService(new Invoices())
        .build()
        .start()
        .awaitTermination();
  }
}
