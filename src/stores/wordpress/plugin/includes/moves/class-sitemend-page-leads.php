<?php
/**
 * Finds the post or the term that a dead address stood for.
 *
 * @package sitemend
 */

/**
 * The evidence for a batch of addresses. What has no index, such as a GUID or a title, is searched once for them all.
 */
final class Sitemend_Page_Leads {
	const MAX_ROWS = 500;

	/**
	 * The lookups.
	 *
	 * @var Sitemend_Slugs
	 */
	private Sitemend_Slugs $slugs;

	/**
	 * The posts that once had a slug, by that slug.
	 *
	 * @var array<string, Sitemend_Content[]>
	 */
	private array $by_old_slug = array();

	/**
	 * The `ID` and `guid` of posts, among them all whose GUID is one of the addresses.
	 *
	 * @var stdClass[]
	 */
	private array $guids = array();

	/**
	 * The references of the posts and terms whose title gives a slug, by that slug.
	 *
	 * @var array<string, string[]>
	 */
	private array $by_title = array();

	/**
	 * Searches the database.
	 *
	 * @param Sitemend_Address[] $addresses The dead addresses.
	 * @param Sitemend_Slugs     $slugs     The lookups.
	 */
	public function __construct( array $addresses, Sitemend_Slugs $slugs ) {
		global $wpdb;

		$this->slugs = $slugs;
		$wanted      = array();
		$paths       = array();
		$titles      = array();
		foreach ( array_filter( $addresses, static fn( Sitemend_Address $one ): bool => '' !== $one->slug() ) as $address ) {
			$path     = rtrim( $address->path, '/' );
			$wanted[] = $address->slug();
			$titles[] = strtr( rawurldecode( $address->slug() ), '-', '*' );
			array_push( $paths, "*$path", "*$path/" );
		}
		if ( ! $wanted ) {
			return;
		}
		$this->by_old_slug = $slugs->posts_by_meta( '_wp_old_slug', $wanted );

		$types = "post_type IN ('" . implode( "', '", esc_sql( array_diff( array_filter( get_post_types(), 'is_post_type_viewable' ), array( 'attachment' ) ) ) ) . "')";
		$limit = ' LIMIT ' . self::MAX_ROWS;
		$posts = "SELECT ID, guid, post_title FROM $wpdb->posts WHERE $types AND ";
		// Most GUIDs are like `/?p=12`, and passing over those first spares the other comparisons.
		$by_guid = "INSTR(guid, '?') = 0 AND " . Sitemend_Slugs::like_any( 'guid', $paths );
		$rows    = $slugs->rows( "$posts ($by_guid OR post_status = 'publish' AND " . Sitemend_Slugs::like_any( 'post_title', $titles ) . ")$limit" );
		// A list that is cut short cannot show that a post is the only one.
		$guids       = count( $rows ) < self::MAX_ROWS ? $rows : $slugs->rows( $posts . $by_guid . $limit );
		$this->guids = count( $guids ) < self::MAX_ROWS ? $guids : array();
		foreach ( $rows as $row ) {
			$this->by_title[ sanitize_title( $row->post_title ) ][] = "post:$row->ID";
		}
		foreach ( $slugs->rows( "SELECT term_id, name FROM $wpdb->terms WHERE " . Sitemend_Slugs::like_any( 'name', $titles ) . $limit ) as $row ) {
			$this->by_title[ sanitize_title( $row->name ) ][] = "term:$row->term_id";
		}
	}

	/**
	 * Lists the leads for one of the addresses. There are none if it stood for a post that is not public now.
	 *
	 * @param Sitemend_Address   $dead  The address.
	 * @param Sitemend_Content[] $named What the ids of its links name.
	 * @return Sitemend_Lead[]
	 */
	public function leads( Sitemend_Address $dead, array $named ): array {
		$has_page  = static fn( Sitemend_Content $content ): bool => $content->has_page();
		$named     = array_filter( $named, $has_page );
		$namesakes = array_filter( array_merge( $this->slugs->posts( $dead->slug() ), $this->by_old_slug[ $dead->slug() ] ?? array() ), $has_page );
		$proofs    = array_merge( self::proofs_by_id( $dead, $named ), $this->proofs_by_guid( $dead ), self::proofs_by_slug( $dead, $namesakes ) );

		$leads = array();
		foreach ( $proofs as list( $content, $evidence ) ) {
			if ( ! $content->is_public() ) {
				return array();
			}
			$leads[ $content->reference() ] ??= new Sitemend_Lead( $content, Sitemend_Lead::PROOF, $evidence );
		}
		if ( count( $leads ) > 1 ) {
			Sitemend_Lead::doubt( $leads, 'the same holds for another page' );
		} elseif ( array_filter( $named, static fn( Sitemend_Content $one ): bool => ! isset( $leads[ $one->reference() ] ) ) ) {
			Sitemend_Lead::doubt( $leads, 'a link to this address has the id of another page' );
		}
		$leads = array_values( $leads );
		foreach ( array_filter( $named, static fn( Sitemend_Content $one ): bool => $one->is_public() && ! self::has_had_slug( $one, $dead->slug() ) ) as $content ) {
			$leads[] = new Sitemend_Lead( $content, Sitemend_Lead::POSSIBLE, 'the link has its id, though nothing else fits and an id may come from another site' );
		}
		return array_merge( $leads, $this->resemblances( $dead, $namesakes ) );
	}

	/**
	 * An id may have come along from another site, or have stayed when someone edited the address by hand. So it proves a
	 * move only if the address fits too.
	 *
	 * @param Sitemend_Address   $dead  The address.
	 * @param Sitemend_Content[] $named What the ids name.
	 * @return array[] Each is a post or a term, and the evidence.
	 */
	private static function proofs_by_id( Sitemend_Address $dead, array $named ): array {
		$fitting = array_filter( $named, static fn( Sitemend_Content $content ): bool => self::has_had_slug( $content, $dead->slug() ) );
		return array_map( static fn( Sitemend_Content $content ): array => array( $content, 'the link has its id, and the old address fits its title or slug' ), array_values( $fitting ) );
	}

	/**
	 * Whether a post or a term has the slug, has had it, or would get it from its title.
	 *
	 * @param Sitemend_Content $content The post or the term.
	 * @param string           $slug    The slug.
	 */
	private static function has_had_slug( Sitemend_Content $content, string $slug ): bool {
		$known = array( $content->slug(), $content->default_slug() );
		if ( $content->item instanceof WP_Post ) {
			$known = array_merge( $known, get_post_meta( $content->item->ID, '_wp_old_slug' ), array( ( new Sitemend_Address( $content->item->guid ) )->slug() ) );
		}
		return '' !== $slug && in_array( $slug, $known, true );
	}

	/**
	 * A post that was not first saved as a draft has its first address as its GUID.
	 *
	 * @param Sitemend_Address $dead The address.
	 * @return array[] Each is a post, and the evidence.
	 */
	private function proofs_by_guid( Sitemend_Address $dead ): array {
		return array_map( static fn( Sitemend_Content $post ): array => array( $post, 'WordPress first published it at the old address' ), $this->posts_by_guid( $dead, true ) );
	}

	/**
	 * Lists the posts whose GUID has the address's path.
	 *
	 * @param Sitemend_Address $dead    The address.
	 * @param bool             $on_host Whether the GUID is to have this site's host, or another.
	 * @return Sitemend_Content[]
	 */
	private function posts_by_guid( Sitemend_Address $dead, bool $on_host ): array {
		$rows = array_filter( $this->guids, static fn( stdClass $row ): bool => ! $dead->is_front() && false === strpos( $row->guid, '?' ) && $dead->has_path_of( $row->guid ) && Sitemend_Address::is_on_host( $row->guid ) === $on_host );
		return Sitemend_Slugs::load( array_column( $rows, 'ID' ) );
	}

	/**
	 * A slug alone proves nothing: a deleted `/services/overview/` is not `/training/overview/`. The rest of the address
	 * must be the post's too.
	 *
	 * @param Sitemend_Address   $dead      The address.
	 * @param Sitemend_Content[] $namesakes The posts that have or had its slug.
	 * @return array[] Each is a post, and the evidence.
	 */
	private static function proofs_by_slug( Sitemend_Address $dead, array $namesakes ): array {
		$proofs = array();
		foreach ( $namesakes as $post ) {
			$folders = ( new Sitemend_Address( $post->link() ) )->folders();
			if ( $post->slug() !== $dead->slug() && $folders === $dead->folders() ) {
				$proofs[] = array( $post, 'WordPress has a record of its old slug' );
			} elseif ( self::is_dated_address_of( $dead, $post->item, $folders ) ) {
				$proofs[] = array( $post, 'it has the slug and the date that the old address names' );
			}
		}
		return $proofs;
	}

	/**
	 * Whether the folders of an address are the post's date, and otherwise only its categories or its present folders.
	 *
	 * @param Sitemend_Address $dead    The address.
	 * @param WP_Post          $post    The post.
	 * @param string[]         $folders The folders of the post's address.
	 */
	private static function is_dated_address_of( Sitemend_Address $dead, WP_Post $post, array $folders ): bool {
		$numbers = preg_grep( '/^\d+$/', $dead->folders() );
		$date    = array_map( 'intval', explode( '-', substr( $post->post_date, 0, 10 ) ) );
		if ( ! $numbers || is_post_type_hierarchical( $post->post_type ) || array_map( 'intval', array_values( $numbers ) ) !== array_slice( $date, 0, count( $numbers ) ) ) {
			return false;
		}
		$categories = array_map( 'rawurldecode', wp_list_pluck( get_the_category( $post->ID ), 'slug' ) );
		return ! array_diff( $dead->folders(), $numbers, $folders, $categories, array( 'index.php', 'archives' ) );
	}

	/**
	 * Lists the public posts and terms that only resemble the address.
	 *
	 * @param Sitemend_Address   $dead      The address.
	 * @param Sitemend_Content[] $namesakes The posts that have or had its slug.
	 * @return Sitemend_Lead[]
	 */
	private function resemblances( Sitemend_Address $dead, array $namesakes ): array {
		$is_public = static fn( Sitemend_Content $content ): bool => $content->is_public();
		$titled    = array_filter( array_map( array( 'Sitemend_Content', 'find' ), $this->by_title[ $dead->slug() ] ?? array() ) );
		$is_renamed = static fn( Sitemend_Content $one ): bool => $one->is_public() && ( new Sitemend_Address( $one->link() ) )->folders() === $dead->folders();
		return array_merge(
			Sitemend_Lead::offer( array_filter( $this->posts_by_guid( $dead, false ), $is_public ), 'it was first published at that path on another host', 'it is one of those first published at that path on another host' ),
			Sitemend_Lead::offer( array_filter( $titled, $is_renamed ), 'its title gives the old slug, and it is in the same folder', 'its title gives the old slug, as does another' ),
			Sitemend_Lead::offer( array_filter( array_merge( $namesakes, $this->slugs->terms( $dead->slug() ) ), $is_public ), 'it is the only published page that has or had that slug', 'it is one of the pages with that slug' )
		);
	}
}
